# Turns text into JSON that fits a schema.
#
#   compose run NAME.yaml "The lamp arrived broken."
#   compose batch NAME.yaml reviews.csv --prompt-column text --out results.jsonl
description: Sorts a customer's review.

# Set with --input, or by the columns of a batch.
inputs:
  shop: {type: string, default: a furniture shop}

layers:
  - type: prompt
    config:
      system: You sort reviews for ${inputs.shop}.
      user: The lamp arrived broken. # for a run that is given no prompt

  # An answer that does not fit goes back to the model, with the reason.
  - type: output
    config:
      mode: auto # the provider enforces the schema where it is known to
      schema:
        type: object
        properties:
          mood: {enum: [pleased, neutral, unhappy]}
          summary: {type: string}
        required: [mood, summary]

  # A scripted model needs no key, and says the same whatever it is asked. For a real one
  # add --model openai/gpt-6-luna to the command, or make the config
  #   {provider: openai, model: gpt-6-luna}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: final_output, arguments: {mood: unhappy, summary: A broken lamp.}}]
