about: Two kinds of client share a server.
parameters: {size: 4KiB}
duration: 300us
match-cost: {weighted: 300ns, others: 100ns}
scan-cost: {age-ordered: 10ns}
classes:
  server: {ranks: 1}
  large: {ranks: 2, weight: 3, sends: {to: server, size: $size, outstanding: 2, service: 5us, per-kib: 1us}}
  small: {ranks: 2, sends: {to: server, outstanding: 2, service: 5us}}
