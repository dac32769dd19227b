inputs:
  tenant: {type: string, default: acme}
layers:
  - type: history
  - type: context
    config: {values: {tenant: "${inputs.tenant}"}}
  - type: tools
    config: {tools: [{func: ship, confirm: true}]}
  - type: model
    config: {provider: script, script: [{tool_calls: [{name: ship, arguments: {version: "2.4"}}]}, {text: Shipped.}]}
