# Reads each report in a folder, sums each up by itself, and then all together.
#
#   compose run digest.yaml
#
# The model is a script, so this needs no key. Use a real one with --model.
description: Makes one digest of many reports.
layers:
  - type: flow
    config:
      steps:
        - {id: names, call: file_glob, with: {pattern: "*.md"}}

        - id: summaries
          for_each: "${split(steps.names, '\\n')}"
          as: name
          concurrency: 8
          steps:
            - {id: report, call: file_read, with: {path: "${name}"}}
            - id: summary
              generate: "Sum up this report in one sentence.\n\n${steps.report}"
              retry: {max: 2, wait: 5s}

        - id: digest
          generate: "Write one paragraph for the team from these notes.\n\n${join(steps.summaries, '\\n')}"

  - type: workspace
    config: {root: reports}
  - type: files
    config: {read_only: true}

  - type: model
    config:
      provider: script
      script:
        - text: One office is doing well.
        - text: So is another.
        - text: The third has a problem.
        - text: Two offices are doing well, and one needs help with its deliveries.
