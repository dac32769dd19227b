# A skill that the model loads when it needs it, and whose files it can then read.
#
#   compose run skills.yaml
#
# The model is a script, so this needs no key. Use a real one with --model.
description: Writes release notes with the help of a skill.
layers:
  - type: prompt
    config:
      system: You help to maintain a project.
      user: Write the notes for 2.4, in which exports no longer drop their last row.
  - type: history
  - type: skills
    config: {paths: [skills]}
  - type: workspace
  - type: files
    config: {read_only: true}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: skill_activate, arguments: {name: release-notes}}]
        - text: "# 2.4\n\n## Fixed\n\n- Exports keep their last row."
