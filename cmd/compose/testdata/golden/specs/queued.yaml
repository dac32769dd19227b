layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: ship
          description: Ship an order.
          parameters: {type: object, properties: {order: {type: integer}}}
          command: [sh, -c, 'echo "ship $1 $COMPOSE_IDEMPOTENCY_KEY" >> ledger', sh, "${args.order}"]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: ship-1, name: ship, arguments: {order: 7}}]
        - text: Done.
