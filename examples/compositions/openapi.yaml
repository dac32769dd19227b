# Tools from an OpenAPI document: a read, and a write that waits for an approval.
#
#   SHOP_URL=https://shop.example SHOP_TOKEN=… compose run openapi.yaml
#
# The model is a script, so this needs no key. Use a real one with --model.
description: Looks up an order and refunds it.
inputs:
  tenant: {type: string, default: north}
layers:
  - type: prompt
    config:
      system: You handle refunds. Look at the order first.
      user: Order A-17 arrived broken.
  - type: history
  - type: openapi
    config:
      document: apis/shop.yaml
      base_url: ${env.SHOP_URL:-http://127.0.0.1:8000}
      headers: {Authorization: "Bearer ${env.SHOP_TOKEN:-}"}
      allow: [get_order, refund]
      fixed: {X-Tenant: "${inputs.tenant}"}
      pick: {get_order: [id, cents]}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: get_order, arguments: {id: A-17}}]
        - tool_calls: [{name: refund, arguments: {id: A-17, body: {cents: 1250}}}]
        - text: I asked for a refund of 12.50 on order A-17.
