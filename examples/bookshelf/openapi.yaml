openapi: 3.1.0
info:
  title: Bookshelf
  version: 1.0.0
servers:
  - url: /v1
tags:
  - name: books
    description: The books on the shelf.
paths:
  /books:
    get:
      operationId: books.list
      summary: List the books
      tags: [books]
      parameters:
        - name: author
          in: query
          description: Only the books by this author.
          schema: { type: string }
      responses:
        "200":
          description: The books.
          content:
            application/json:
              schema:
                type: object
                properties:
                  books:
                    type: array
                    items: { $ref: "#/components/schemas/Book" }
    post:
      operationId: books.create
      summary: Put a book on the shelf
      tags: [books]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Book"
              required: [title]
      responses:
        "201": { $ref: "#/components/responses/Book" }
  /books/{id}:
    parameters:
      - name: id
        in: path
        required: true
        schema: { type: integer }
    get:
      operationId: books.get
      summary: Get a book
      tags: [books]
      responses:
        "200": { $ref: "#/components/responses/Book" }
    patch:
      operationId: books.update
      summary: Change a book
      tags: [books]
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Book" }
      responses:
        "200": { $ref: "#/components/responses/Book" }
    delete:
      operationId: books.delete
      summary: Throw a book away
      tags: [books]
      responses:
        "204": { description: It is gone. }
components:
  schemas:
    Book:
      type: object
      properties:
        id: { type: integer, readOnly: true }
        title: { type: string }
        author: { type: string }
        read: { type: boolean }
  responses:
    Book:
      description: The book.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Book" }
