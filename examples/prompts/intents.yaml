layers:
  - type: output
    config:
      mode: native
      schema:
        type: object
        properties:
          intent: {enum: [card_arrival, lost_or_stolen_card, exchange_rate, cancel_transfer, request_refund, terminate_account]}
        required: [intent]
  - type: model
    # This script gives one answer to every message, and needs no key. --model swaps in a real model.
    config:
      provider: script
      script:
        - text: '{"intent": "card_arrival"}'
