layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: refund
          description: Refund an order.
          parameters: {type: object, properties: {order: {type: integer}}}
          command: [sh, -c, 'echo "refund $1 $COMPOSE_IDEMPOTENCY_KEY" >> ledger', sh, "${args.order}"]
          confirm: true
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: refund-1, name: refund, arguments: {order: 7}}]
        - text: Done.
