# Tools that are HTTP requests: a read, and a write that waits for an approval.
#
#   SHOP_URL=https://shop.example SHOP_TOKEN=… compose run http.yaml
#
# The model is a script, so this needs no key. Use a real one with --model.
description: Looks up an order and refunds it.
inputs:
  tenant: {type: string, default: north}
x-headers: &headers
  Authorization: Bearer ${env.SHOP_TOKEN:-}
  X-Tenant: ${context.tenant}
layers:
  - type: prompt
    config:
      system: You handle refunds. Look at the order first.
      user: Order A-17 arrived broken.
  - type: history
  - type: context
    config:
      values: {tenant: "${inputs.tenant}"}
  - type: tools
    config:
      tools:
        - name: get_order
          description: Look up one order.
          parameters: {type: object, properties: {id: {type: string}}, required: [id]}
          idempotent: true
          http:
            method: GET
            url: ${env.SHOP_URL:-http://127.0.0.1:8000}/orders/${args.id}
            headers: *headers
        - name: refund
          description: Refund an order.
          parameters:
            type: object
            properties: {id: {type: string}, cents: {type: integer, minimum: 1}}
            required: [id, cents]
          confirm: true
          http:
            url: ${env.SHOP_URL:-http://127.0.0.1:8000}/orders/${args.id}/refunds
            headers: *headers
            body: {cents: "${args.cents}"}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: get_order, arguments: {id: A-17}}]
        - tool_calls: [{name: refund, arguments: {id: A-17, cents: 1250}}]
        - text: I asked for a refund of 12.50 on order A-17.
