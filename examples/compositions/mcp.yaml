# Three tools of an MCP server, of which the one that writes needs an approval.
#
#   npm install -g @modelcontextprotocol/server-filesystem
#   NOTES=$(mktemp -d) compose run mcp.yaml
#
# The model is a script, so this needs no key. Use a real one with --model.
description: Keeps notes in a folder.
layers:
  - type: prompt
    config:
      system: You keep the user's notes, one file for each subject.
      user: Put oat milk on my shopping list.
  - type: history
  - type: mcp
    config:
      command: [mcp-server-filesystem, "${env.NOTES:-.}"]
      allow: [list_directory, read_text_file, write_file]
      prefix: notes_
      instructions: true
  - type: policy
    config:
      rules:
        - {tools: notes_write_file, action: confirm}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: notes_list_directory, arguments: {path: .}}]
        - tool_calls: [{name: notes_write_file, arguments: {path: shopping.txt, content: Oat milk}}]
        - tool_calls: [{name: notes_read_text_file, arguments: {path: shopping.txt}}]
        - text: Oat milk is on the list.
