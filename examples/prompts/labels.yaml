include: [intents.yaml]
layers:
  - type: prompt
    config:
      system: |
        Give the intent of a bank customer's message: card_arrival, lost_or_stolen_card,
        exchange_rate, cancel_transfer, request_refund or terminate_account.
