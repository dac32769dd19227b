inputs:
  region: {type: string, x-mcp-header: Region}
layers:
  - {type: flow, config: {steps: [{value: "${inputs.region}"}]}}
