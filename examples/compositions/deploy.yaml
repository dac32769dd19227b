# Suspends twice: for a person's answer, and for the approval of a command.
# The model is a script, so it needs no key; --model swaps in a real one.
description: Ships a release once a person agrees.
inputs:
  target: {type: string, enum: [staging, production], default: staging}
layers:
  - type: prompt
    config:
      system: You ship releases to ${inputs.target}. First ask whether the release notes are out.
  - type: history
  - type: ask-human
  - type: tools
    config:
      tools:
        - name: ship
          description: Ship one version.
          parameters: {type: object, properties: {version: {type: string}}, required: [version]}
          fixed: {target: "${inputs.target}"}
          command: [echo, shipped, "${args.version}", to, "${args.target}"]
          confirm: true
  - type: output
    config:
      schema:
        type: object
        properties: {version: {type: string}, shipped: {type: boolean}}
        required: [version, shipped]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: ask_human, arguments: {question: "Are the release notes out?"}}]
        - tool_calls: [{name: ship, arguments: {version: "2.4"}}]
        - tool_calls: [{name: final_output, arguments: {version: "2.4", shipped: true}}]
