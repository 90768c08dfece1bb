#!/bin/sh
# An MCP server of the older revision. It notes its start and each message in the file $1.
echo "started $$" >> "$1"
echo "a line that is not for the screen" >&2
pixel=iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==
answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { answer "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}' "$1"; }
while read -r line; do
    printf '%s\n' "$line" >> "$1"
    id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
    *'"server/discover"'*) [ -z "$STRICT" ] || exit 1; printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}\n' "$id" ;;
    *'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"cursor"'*) answer "{\"tools\":[$(tool crash),$(tool hang),$(tool flood),$(tool draw),$(tool a.b)]}" ;;
    *'"tools/list"'*) answer "{\"tools\":[$(tool write),$(tool env)],\"nextCursor\":\"2\"}" ;;
    *'"name":"write"'*) echo served > note.txt; say written ;;
    *'"name":"env"'*) say "token=$TOKEN key=$OPENAI_API_KEY" ;;
    *'"name":"a.b"'*) answer '{"content":[],"structuredContent":{"sum":3}}' ;;
    *'"name":"draw"'*) answer "{\"content\":[{\"type\":\"image\",\"mimeType\":\"image/png\",\"data\":\"$pixel\"}]}" ;;
    *'"name":"crash"'*) echo "out of cheese" >&2; exit 3 ;;
    *'"name":"hang"'*) sleep 600 & echo "started $!" >> "$1" ;;
    *'"name":"flood"'*) yes | tr -d '\n' ;;
    esac
done
# As some do, it stays when its input ends.
sleep 600
