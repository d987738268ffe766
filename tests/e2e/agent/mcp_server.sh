#!/usr/bin/env bash
# An MCP server on stdio, with one tool. Its requests are flat enough for patterns.

while read -r request; do
  [[ $request =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] || continue
  case $request in
    *'"initialize"'*)
      answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"tides","version":"1"}}' ;;
    *'"tools/list"'*)
      answer='"result":{"tools":[{"name":"next_tide","description":"Says when the tide is in.","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*)
      answer='"result":{"content":[{"type":"text","text":"High water at '$PORT_NAME' is at noon."}]}' ;;
    *)
      answer='"error":{"code":-32601,"message":"unknown"}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"${BASH_REMATCH[1]},$answer}"
done
