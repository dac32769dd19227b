# Stops before a tool runs, until a person approves. On a terminal it asks at once;
# elsewhere the process ends, and another goes on later.
#
#   compose run NAME.yaml --session release --no-input
#   compose resume --session release --approve all
description: Ships a release once a person agrees.
layers:
  - type: prompt
    config:
      system: You ship releases.
      user: Ship version 2.4. # for a run that is given no prompt

  # Keeps the conversation while a call waits.
  - type: history

  - type: tools
    config:
      tools:
        - name: ship
          description: Ship one version.
          parameters:
            type: object
            properties:
              version: {type: string}
            required: [version]
          command: [echo, "Shipped ${args.version}."]
          confirm: true # each call waits for an approval

  # A scripted model needs no key, and says the same whatever it is asked. For a real one
  # add --model openai/gpt-6-luna to the command, or make the config
  #   {provider: openai, model: gpt-6-luna}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: ship, arguments: {version: "2.4"}}]
        - text: That is dealt with. (I am a script; --model swaps in a real model.)
