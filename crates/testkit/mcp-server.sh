#!/bin/sh
# An MCP server on stdio, in the handshake revision. Its argument is how many filler tools it has.
# It notes its process id, and each line that it hears, in its working folder.
echo $$ >>pids
echo "Starting, on the wrong stream"
tool() { printf '{"name":"%s","description":"%s","inputSchema":{"type":"object","properties":{"text":{"type":"string"}}}}' "$1" "$2"; }
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { reply "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
while read -r line; do
    printf '%s\n' "$line" >>heard
    id=${line#*\"id\":}
    id=${id%%,*}
    case $line in
    *'"server/discover"'*)
        [ -n "$STRICT" ] && exit 1
        reply '"error":{"code":-32601,"message":"Method not found"}'
        ;;
    *'"initialize"'*)
        reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}'
        ;;
    *'"tools/list"'*'"cursor"'*)
        tools=$(
            tool greet "Greets a person"
            for n in $(seq "${1:-0}"); do printf , && tool "filler_$n" "Does chore number $n"; done
        )
        reply "\"result\":{\"tools\":[$tools]}"
        ;;
    *'"tools/list"'*)
        reply "\"result\":{\"nextCursor\":\"2\",\"tools\":[$(tool crash Exits),$(tool hang Waits),$(tool fail Fails)]}"
        ;;
    *'"greet"'*) say "Hello, $WHO$ANTHROPIC_API_KEY" ;;
    *'"fail"'*) reply '"result":{"isError":true,"content":[{"type":"text","text":"It went wrong"}]}' ;;
    *'"crash"'*) echo "Out of cheese" >&2 && exit 7 ;;
    esac
done
exec sleep 600
