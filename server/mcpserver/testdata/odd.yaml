name: odd names
inputs:
  session: {type: integer}
  tags: {type: array, default: [], items: {$ref: "#/$defs/tag"}, $defs: {tag: {type: string}}}
layers:
  - {type: output, config: {schema: {type: array, items: {type: integer}}}}
  - {type: flow, config: {steps: [{value: ["${inputs.session}"]}]}}
