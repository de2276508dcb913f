# An operation for each thing that real documents do.
openapi: 3.0.3
info: { title: Zoo, version: "1" }
servers: [{ url: "http://127.0.0.1:1/never" }]
security: [{ oauth: [zoo:read] }]
paths:
  /search:
    get:
      operationId: search
      parameters:
        - { name: tags, in: query, explode: false, schema: &strings { type: array, items: { type: string } } }
        - { name: kind, in: query, schema: *strings }
        - { name: piped, in: query, style: pipeDelimited, explode: false, schema: *strings }
        - { name: filter, in: query, style: deepObject, schema: { type: object } }
        - { name: extra, in: query, schema: { type: object } }
        - { name: where, in: query, content: { application/json: { schema: { type: object } } } }
        - { name: $top, in: query, schema: { type: integer } }
        - { name: "page[size]", in: query, schema: { type: integer } }
        - { name: X-Trace, in: header, schema: { type: string } }
        - { name: theme, in: cookie, schema: { type: string } }
        - { name: Authorization, in: header, required: true, schema: { type: string } }
        - { name: X-HTTP-Method-Override, in: header, schema: { type: string } }
        - { name: api_key, in: query, schema: { type: string } }
  /animals/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
    get:
      operationId: getAnimal
      tags: [animals]
      responses:
        200: { description: It., content: { application/json: { schema: { $ref: "#/components/schemas/Animal" } } } }
    put:
      operationId: putAnimal
      security: [{ oauth: [zoo:read, zoo:write] }]
      parameters:
        - { name: body, in: query, schema: { type: string } }
        - { name: Idempotency-Key, in: header, schema: { type: string } }
      requestBody: { content: { application/json: { schema: { properties: { id: { type: integer } } } } } }
    patch:
      operationId: updateAnimal
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Animal" } } } }
    delete: { operationId: deleteAnimal }
  /animals/release:
    get: { operationId: releaseAll, x-reach-level: activate }
  /animals/{id}/feed:
    get: { operationId: feed, x-reach-level: write }
  /animals/old:
    get: { operationId: old, deprecated: true }
  /animals:
    post:
      operationId: addAnimals
      requestBody: { content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Animal" } } } } }
  /accounts/{account_id}/files/{path}:
    get:
      operationId: getFile
      parameters:
        - { name: account_id, in: path, required: true, schema: { type: integer } }
        - { name: path, in: path, required: true, allowReserved: true, schema: { type: string } }
  /visits:
    post:
      operationId: bookVisit
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { properties: { name: { type: string }, days: *strings, card: { type: object } } }
            encoding: { card: { style: deepObject } }
  /photos:
    post:
      operationId: addPhoto
      requestBody:
        content:
          multipart/form-data:
            schema: { properties: { photo: { type: string, format: binary }, title: { type: string }, meta: { type: object } } }
    put:
      operationId: putPhoto
      requestBody: { content: { application/octet-stream: { schema: { type: string, format: binary } } } }
  /notes:
    post:
      operationId: addNote
      requestBody: { content: { text/plain: {}, text/markdown: {} } }
components:
  securitySchemes:
    key: { type: apiKey, in: query, name: api_key }
  schemas:
    Animal:
      type: object
      properties:
        id: { type: integer, readOnly: true }
        name: { type: string }
        diet: { type: string, enum: [meat, plants], nullable: true }
        legs: { type: integer, minimum: 0, exclusiveMinimum: true }
        young: { type: array, items: { $ref: "#/components/schemas/Animal" } }
