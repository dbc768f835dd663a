about: Every kind of loop, size and inbox, at a server that cannot keep up.
duration: 2ms
match-cost: 100ns
scan-cost: 5ns
classes:
  server: {ranks: 1}
  stores: {ranks: 2, pool: 3, collect: set}
  eager:
    ranks: 2
    listen: 1
    sends: {to: {server: 5, stores: 1}, tag: 1, outstanding: 3, size: {choice: [0, 100, 20KiB]}, service: 9us, per-kib: 200ns}
  thinking:
    ranks: 2
    sends:
      - {to: [stores, thinking], outstanding: 2, think: 40us, reply: 32KiB, service: {uniform: [1us, 9us]}}
      - {to: stores, tag: 2, think: {exponential: 50us}, service: 2us}
  open:
    ranks: 2
    sends:
      - {to: server, every: 150us, service: 1us}
      - {to: stores, load: 0.2, service: {exponential: 5us}}
