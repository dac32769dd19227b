layers:
  - type: ask-human
  - type: flow
    config:
      steps:
        - id: asked
          call: ask_human
          with: {question: "Where to?", fields: [{name: region, required: true, options: [{value: eu, label: Europe}, us]}]}
      output: "Going to ${steps.asked.values?.region ?? 'nowhere'}."
