package soak

import (
	"bytes"
	"context"
	"errors"

	"github.com/fairmatch/fairmatch/pml"
)

// A sender sends one stream. It sends copies, and clears each as soon as the
// library should have let go of it.
type sender struct {
	worker
	dst    int
	unsent stream
}

func (s *sender) run(ctx context.Context) error {
	return s.work(ctx, func() bool { return len(s.unsent) > 0 }, []way{
		{"Send or Ssend", s.send},
		{"Send or Ssend, briefly", s.sendBriefly},
		{"Isends and Issends", s.sendSeveral},
		{"SendInit", s.sendPersistently},
	})
}

func (s *sender) send(ctx context.Context) error {
	send := s.comm.Send
	if s.IntN(4) == 0 {
		send = s.comm.Ssend
	}
	buf := bytes.Clone(s.unsent[0].data)
	defer clear(buf)
	err := send(ctx, s.dst, s.unsent[0].tag, buf)
	if err == nil || errors.Is(err, pml.ErrInFlight) {
		s.unsent = s.unsent[1:]
	}
	return err
}

func (s *sender) sendBriefly(ctx context.Context) error {
	ctx, cancel := s.briefly(ctx)
	defer cancel()
	switch err := s.send(ctx); {
	case errors.Is(err, pml.ErrInFlight):
		s.tally["sends that timed out in flight"]++
	case errors.Is(err, context.DeadlineExceeded):
		s.tally["sends that timed out unsent"]++
	default:
		return err
	}
	return nil
}

// sendSeveral starts some sends, and tries to cancel a few.
func (s *sender) sendSeveral(ctx context.Context) error {
	var requests []*pml.Request
	var bufs [][]byte
	for range min(1+s.IntN(window), len(s.unsent)) {
		start := s.comm.Isend
		if s.IntN(8) == 0 {
			start = s.comm.Issend
		}
		buf := bytes.Clone(s.unsent[0].data)
		request, err := start(s.dst, s.unsent[0].tag, buf)
		if err != nil {
			return err
		}
		if s.IntN(4) == 0 && request.Cancel() {
			s.tally["sends canceled"]++
			clear(buf)
			continue
		}
		requests, bufs, s.unsent = append(requests, request), append(bufs, buf), s.unsent[1:]
	}
	for range requests {
		i, _, err := pml.WaitAny(ctx, requests...)
		if err != nil {
			return err
		}
		clear(bufs[i])
	}
	return nil
}

// sendPersistently restarts one request for as long as the messages suit it.
func (s *sender) sendPersistently(ctx context.Context) error {
	tag, buf := s.unsent[0].tag, make([]byte, len(s.unsent[0].data))
	request, err := s.comm.SendInit(s.dst, tag, buf)
	if err != nil {
		return err
	}
	defer request.Free()
	for len(s.unsent) > 0 && s.unsent[0].tag == tag && len(s.unsent[0].data) == len(buf) {
		copy(buf, s.unsent[0].data)
		if err := request.Start(); err != nil {
			return err
		}
		if _, err := request.Wait(ctx); err != nil {
			return err
		}
		clear(buf)
		s.unsent = s.unsent[1:]
	}
	return nil
}
