# An assistant with one tool.
#
#   compose run NAME.yaml
#   compose chat NAME.yaml
description: Answers questions about orders.
layers:
  - type: prompt
    config:
      system: You help customers with their orders. Look an order up before you speak of it.
      user: Where is order A-17? # for a run that is given no prompt

  # Keeps the conversation from one message to the next.
  - type: history

  # A tool is any program. What it prints is the result.
  - type: tools
    config:
      tools:
        - name: find_order
          description: Look up one order.
          parameters:
            type: object
            properties:
              id: {type: string}
            required: [id]
          command: [echo, "Order ${args.id} ships on Friday."]

  # A scripted model needs no key, and says the same whatever it is asked. For a real one
  # add --model openai/gpt-6-luna to the command, or make the config
  #   {provider: openai, model: gpt-6-luna}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: find_order, arguments: {id: A-17}}]
        - text: Order A-17 ships on Friday. (I am a script; --model swaps in a real model.)
