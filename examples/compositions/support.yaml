# A support agent that lasts for days, with a scripted model. The refund waits for an
# approval in the background, a timer reminds the agent to follow up, and a note
# about the customer outlives the session.
#
#   compose run support.yaml --session order-71 "My lamp arrived broken. Please write, never call."
#   compose run support.yaml --session order-71 "Any news?"
#   compose send --session order-71 --approve all
#   compose resume --session order-71                # the refund runs, and the agent says so
#   compose resume --session order-71 --wait 2m      # the reminder fires
#   compose memory --key support/ann
description: Answers a customer while a refund waits, follows up by itself, and remembers.
inputs:
  customer: {type: string, default: ann}
layers:
  - type: prompt
    config:
      system: >-
        You answer the customers of a shop. After asking for a refund, set a timer to
        follow up. Save what you learn of the customer's preferences.
  - type: history
  - type: timer
  - type: memory
    config: {key: "support/${inputs.customer}"}
  - type: tools
    config:
      tools:
        - name: refund
          description: Refund an order. A manager has to approve it.
          parameters: {type: object, properties: {order: {type: string}}, required: [order]}
          command: [echo, "refunded order ${args.order}"]
          confirm: true
          background: true
  - type: model
    config:
      provider: script
      script:
        - tool_calls:
            - {name: refund, arguments: {order: "71"}}
            - {name: timer_set, arguments: {after: 1m, note: Ask whether the money for order 71 has arrived.}}
            - {name: memory_save, arguments: {text: Prefers writing to phone calls.}}
        - text: I am sorry. I have asked for a refund, and will write when it is approved.
        - text: Not yet. A manager still has to approve it.
        - text: Your refund is approved and on its way.
        - text: Has the money for order 71 arrived?
