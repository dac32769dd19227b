# compose test NAME.yaml           runs these cases offline
# compose test NAME.yaml --live    runs them with the spec's model
cases:
  - name: a mood outside the schema is asked for again
    prompt: What a lovely sofa!
    # What the model says. Leave it out, and --record captures a real model's turns.
    script:
      - tool_calls: [{name: final_output, arguments: {mood: thrilled, summary: Loves the sofa.}}]
      - tool_calls: [{name: final_output, arguments: {mood: pleased, summary: Loves the sofa.}}]
    expect:
      output_schema:
        properties:
          mood: {const: pleased}
