parameters: {load: 0.5}
policies: [age-ordered]
ranks: 3
duration: 1ms
classes:
  server: {ranks: 1}
  clients: {ranks: rest, sends: {to: server, load: $load, service: 10us}}
