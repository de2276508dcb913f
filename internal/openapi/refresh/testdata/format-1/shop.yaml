openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://api.example.com/v1"}]
paths:
  /orders/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer, maximum: 9007199254740993}}]
    get:
      operationId: getOrder
      summary: "Read one order, in € or £."
      tags: [orders]
      parameters: [{name: "page[size]", in: query, schema: {type: number, default: 1.0}}]
    put:
      operationId: updateOrder
      tags: [orders]
      requestBody: {content: {application/json: {schema: {type: object, properties: {note: {type: string}}}}}}
    delete: {operationId: deleteOrder, tags: [orders]}
