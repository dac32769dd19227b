include: [intents.yaml]
layers:
  - type: prompt
    config:
      system: |
        Give the intent of a bank customer's message.
        card_arrival: a new card has not come yet
        lost_or_stolen_card: a card is lost or was stolen
        exchange_rate: a question about currency rates
        cancel_transfer: stop or undo a transfer
        request_refund: get money back for a purchase
        terminate_account: close or delete the account
