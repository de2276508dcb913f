openapi: 3.1.0
info: { title: Files, version: "1" }
paths:
  /files:
    get:
      operationId: listFiles
      summary: List files
      tags: [files]
      parameters:
        - $ref: "#/components/parameters/Page"
        - { name: label, in: query, schema: { type: array, items: { type: string } } }
      responses:
        "200":
          description: The files.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/File" } }
    post:
      operationId: createFile
      tags: [files]
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/File", description: The new file. }
  /files/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: { type: string } }
    get: { operationId: getFile, tags: [files] }
    put:
      operationId: upload
      tags: [files]
      requestBody:
        content:
          application/octet-stream:
            schema: { type: string, format: binary }
    delete: { operationId: deleteFile, tags: [files] }
  /files/purge:
    get: { operationId: purge, tags: [admin], x-reach-level: delete }
  /files/{id}/publish:
    parameters:
      - { name: id, in: path, required: true, schema: { type: string } }
    get: { operationId: publish, tags: [admin], x-reach-level: activate }
  /admin/wipe:
    post:
      operationId: wipe
      tags: [admin]
      x-reach-level: delete
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { $ref: "#/components/schemas/Wipe" }
components:
  parameters:
    Page: { name: page, in: query, schema: { type: integer } }
  schemas:
    File:
      type: object
      properties:
        name: { $ref: "#/components/schemas/Name" }
        alias: { $ref: "#/components/schemas/Name" }
        folder: { $ref: "#/components/schemas/Folder" }
    Folder:
      type: object
      properties:
        files: { type: array, items: { $ref: "#/components/schemas/File" } }
    Name: { type: string }
    Wipe:
      type: object
      properties:
        reason: { type: string }
