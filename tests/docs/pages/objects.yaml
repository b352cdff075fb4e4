stages:
  events: {uses: read, with: {path: data/nanoaod.root}}
  example: {uses: select, in: events}
