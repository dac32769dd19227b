# The service that ../openapi.yaml calls.
openapi: 3.1.0
info: {title: Shop, version: "1"}
servers: [{url: "http://127.0.0.1:8000"}]
security: [{token: []}]
paths:
  /orders/{id}:
    parameters: &order
      - {name: id, in: path, required: true, schema: {type: string}}
      - {name: X-Tenant, in: header, required: true, schema: {type: string}}
    get:
      operationId: get_order
      summary: Look up one order.
      responses: {"200": {description: The order.}}
    delete:
      operationId: delete_order
      summary: Erase an order.
      responses: {"204": {description: It is erased.}}
  /orders/{id}/refunds:
    parameters: *order
    post:
      operationId: refund
      summary: Refund an order.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {cents: {type: integer, minimum: 1}}, required: [cents]}
      responses: {"201": {description: The refund.}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
