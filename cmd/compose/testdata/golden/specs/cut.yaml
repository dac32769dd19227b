layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: charge
          description: Charge for an order. It hangs while there is a file named hang.
          parameters: {type: object, properties: {order: {type: integer}}}
          command: [sh, -c, 'echo "charge $1 $COMPOSE_IDEMPOTENCY_KEY" >> ledger; [ ! -e hang ] || sleep 600', sh, "${args.order}"]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: charge-1, name: charge, arguments: {order: 7}}]
        - text: Done.
