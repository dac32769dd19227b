cases:
  - name: loads the skill before it writes
    expect:
      calls: [{tool: skill_activate, args: {name: release-notes}}]
      output_matches: "## Fixed"
