layers:
  - {type: output, config: {schema: {type: array, items: {type: integer}}}}
  - {type: model, config: {provider: script, script: [{text: "[2, 3, 5]"}]}}
