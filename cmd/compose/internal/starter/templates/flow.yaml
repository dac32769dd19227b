# Steps in a fixed order. The flow stops before the last one, until a person approves.
#
#   compose run NAME.yaml --session ticket --no-input
#   compose resume --session ticket --approve all
#   compose explain NAME.yaml --graph
description: Sorts a ticket, drafts a reply, and sends it once a person agrees.
inputs:
  ticket: {type: string, default: I was charged twice this month.}
layers:
  - type: flow
    config:
      steps:
        # With a schema the answer is JSON, and validate checks each use of its fields.
        - id: triage
          generate: "Which team should take this ticket? ${inputs.ticket}"
          schema:
            type: object
            properties:
              team: {enum: [billing, tech, spam]}
            required: [team]

        - if: "${steps.triage.team == 'spam'}"
          return: {sent: false}

        - id: draft
          generate: "Write a short reply from the ${steps.triage.team} team to: ${inputs.ticket}"

        - id: send
          call: send_reply
          with: {text: "${steps.draft}"}
      output: {sent: true, team: "${steps.triage.team}"}

  - type: tools
    config:
      tools:
        - name: send_reply
          description: Send a reply to the customer.
          parameters:
            type: object
            properties:
              text: {type: string}
            required: [text]
          command: [echo, "Sent: ${args.text}"]
          confirm: true # each call waits for an approval

  # A scripted model needs no key, and says the same whatever it is asked. For a real one
  # add --model openai/gpt-6-luna to the command, or make the config
  #   {provider: openai, model: gpt-6-luna}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: final_output, arguments: {team: billing}}]
        - text: We are sorry, and have refunded it. (I am a script; --model swaps in a real model.)
