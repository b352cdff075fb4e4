stages:
  events: {uses: read, with: {path: events.jsonl}}
