swagger: 2.0
info: { title: Old, version: 1.0 }
host: "{$HOST}"
basePath: /v1
schemes: [http]
parameters:
  pet: { name: pet, in: body, required: true, schema: { $ref: "#/definitions/Pet" } }
paths:
  /pets:
    post:
      operationId: addPet
      parameters:
        - $ref: "#/parameters/pet"
        - { name: tags, in: query, type: array, items: { type: string } }
        - { name: ids, in: query, type: array, collectionFormat: multi, items: { type: integer } }
    put:
      operationId: renamePet
      parameters:
        - { name: name, in: formData, type: string, required: true }
        - { name: aliases, in: formData, type: array, items: { type: string } }
definitions:
  Pet: { required: [name], properties: { name: { type: string, required: true }, owner: { type: string, x-nullable: true } } }
