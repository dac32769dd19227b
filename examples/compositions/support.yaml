# A support agent whose conversations last for days. It answers from the pages in help/,
# a refund waits for an approval in the background, a timer reminds it to follow up,
# and a note about the customer outlives the session.
#
# The model is a script, so this needs no key. docs/guides/support-agent.md goes through it.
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
  - type: knowledge
    config: {paths: [help]}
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
            - {name: timer_set, arguments: {after: 2d, note: Ask whether the money for order 71 has arrived.}}
            - {name: memory_save, arguments: {text: Prefers writing to phone calls.}}
        - text: You need not send it back [1]. I have asked for a refund.
        - text: Not yet. A manager still has to approve it.
        - text: Your refund is approved and on its way.
        - text: Has the money for order 71 arrived?
