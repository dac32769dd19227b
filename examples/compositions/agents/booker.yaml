# The sub-agent of ../agents.yaml, from which it gets its input.
description: Books one train seat, and asks the traveller what it cannot decide.
inputs:
  city: {type: string}
layers:
  - type: prompt
    config:
      system: You book trains to ${inputs.city}. Ask where the traveller wants to sit.
  - type: history
  - type: ask-human
  - type: output
    config:
      schema:
        type: object
        properties: {departure: {type: string}, seat: {type: integer}}
        required: [departure, seat]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: ask_human, arguments: {question: "Window or aisle?"}}]
        - tool_calls: [{name: final_output, arguments: {departure: "08:25", seat: 41}}]
