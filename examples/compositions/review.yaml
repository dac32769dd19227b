# Reviews a diff and prints its findings as JSON. It can read the folder that you
# run it in, and change nothing. It needs OPENAI_API_KEY, or another --model.
#   git diff main | compose run review.yaml "Review this change." -
description: Reviews a diff against the code around it.
layers:
  - type: prompt
    config:
      system: |
        You review changes to the project in your workspace. Read the code around a change before you judge it.
        Report bugs that the change brings, not matters of taste. It is fine to find nothing.
  - type: workspace
    config: {root: "${env.PWD}"}
  - type: files
    config: {read_only: true}
  - type: output
    config:
      schema:
        type: object
        properties:
          findings:
            type: array
            items:
              type: object
              properties:
                file: {type: string}
                line: {type: integer, minimum: 1}
                severity: {type: string, enum: [high, medium, low]}
                message: {type: string}
              required: [file, line, severity, message]
              additionalProperties: false
        required: [findings]
        additionalProperties: false
  - type: model
    config: {provider: openai, model: gpt-6.2-sol}
limits: {max_turns: 30}
