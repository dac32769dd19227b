# Turns an invoice into JSON. It needs OPENAI_API_KEY, or another --model.
#   compose run extract.yaml --attach invoice.pdf
description: Extracts the figures of an invoice.
layers:
  - type: prompt
    config:
      system: You read invoices. Copy figures exactly, and use null for what is not there.
      user: Extract this invoice.
  - type: output
    config:
      schema:
        type: object
        properties:
          supplier: {type: string}
          date: {type: [string, "null"], format: date}
          total: {type: number}
          currency: {type: string, pattern: "^[A-Z]{3}$"}
        required: [supplier, date, total, currency]
        additionalProperties: false
  - type: model
    config: {provider: openai, model: gpt-6-luna, settings: {reasoning: low}}
limits: {max_turns: 4}
