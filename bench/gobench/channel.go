package main

import "reflect"

type word = [small]byte

// plain makes a case of something that needs no cleaning up.
func plain(name string, depth, ops int, prepare func() runner) Case {
	return Case{Key{name, depth}, ops, func() (runner, func()) { return prepare(), func() {} }}
}

// channelCases are those that a channel can do. It has no tags, and so no depth.
func channelCases() []Case {
	const capacity = 256 // a source's reserve of envelopes in pml
	sendThenReceive := func() runner {
		ch := make(chan word, capacity)
		return repeat(func() { ch <- word{}; <-ch })
	}
	return []Case{
		plain("unexpected", 0, 1, sendThenReceive),
		plain("anysource", 0, 1, sendThenReceive),
		plain("probemiss", 0, 1, func() runner {
			ch := make(chan word, capacity)
			return repeat(func() {
				select {
				case <-ch:
				default:
				}
			})
		}),
		plain("latency", 0, 2, func() runner { return inStep(channelStream(1)...) }),
		plain("rate", 0, window, func() runner { return inStep(channelStream(window)...) }),
		plain("crowded", manyRanks, manyRanks, func() runner {
			var each []func()
			for range manyRanks / 2 {
				each = append(each, channelStream(1)...)
			}
			return together(each...)
		}),
		plain("bandwidth", 0, 1, func() runner {
			out, in := memory[0].out[:], memory[1].in[:]
			data, ack := make(chan []byte, 1), make(chan struct{}, 1)
			return inStep(
				func() { data <- out; <-ack },
				func() { copy(in, <-data); ack <- struct{}{} },
			)
		}),
		plain("fanin", manySenders, manySenders, func() runner {
			ch := make(chan word, capacity*manySenders)
			return fanInOf(func(int) func() { return func() { ch <- word{} } }, func() { <-ch })
		}),
	}
}

// channelStream returns the steps of a sender and of its receiver.
func channelStream(count int) []func() {
	data, ack := make(chan word, count), make(chan word, 1)
	return []func(){func() {
		for range count {
			data <- word{}
		}
		<-ack
	}, func() {
		for range count {
			<-data
		}
		ack <- word{}
	}}
}

// selectCases have a channel for each source, which is how a Go program keeps one
// source from crowding out the others.
func selectCases() []Case {
	return []Case{
		plain("backlog/round-robin", 256, 1, func() runner {
			channels, receive := selectOver(256, backlog)
			for _, ch := range channels {
				for range backlog {
					ch <- word{}
				}
			}
			return repeat(func() { channels[receive()] <- word{} })
		}),
		plain("fanin", manySenders, manySenders, func() runner {
			channels, receive := selectOver(manySenders, 256)
			return fanInOf(func(i int) func() { return func() { channels[i] <- word{} } }, func() { receive() })
		}),
	}
}

func selectOver(sources, capacity int) (channels []chan word, receive func() (source int)) {
	var cases []reflect.SelectCase
	for range sources {
		ch := make(chan word, capacity)
		channels = append(channels, ch)
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ch)})
	}
	return channels, func() int {
		source, _, _ := reflect.Select(cases)
		return source
	}
}
