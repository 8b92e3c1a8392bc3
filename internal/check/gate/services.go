package gate

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"ralph/internal/config"
	"ralph/internal/proc"
)

// serviceTimeouts bounds the wait for one service.
type serviceTimeouts struct {
	// ready is for a service with a ready command, and check for one run of that command.
	ready, check time.Duration
	// listen is for a service without one, which need not listen at all.
	listen time.Duration
}

// Services are one checkout's running services. A nil *Services has none.
type Services struct {
	running []*service
	ports   []int
	env     []string
}

type service struct {
	config.Service
	port    int
	process *proc.Process
	output  *proc.Capture
}

// StartServices starts the services in order, each once the one before is ready. They last until Stop
// or the end of ctx. The error holds a *CommandError when one exits or is never ready; none is left running.
func StartServices(ctx context.Context, site proc.Site, services []config.Service) (*Services, error) {
	return startServices(ctx, site, services, serviceTimeouts{ready: 2 * time.Minute, check: 30 * time.Second, listen: 5 * time.Second})
}

func startServices(ctx context.Context, site proc.Site, services []config.Service, wait serviceTimeouts) (_ *Services, err error) {
	s := &Services{}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	for _, spec := range services {
		port, err := ports.reserve(ctx)
		if err != nil {
			return nil, fmt.Errorf("finding a port for service %s: %w", spec.Name, err)
		}
		s.ports = append(s.ports, port)
		s.env = append(s.env, spec.PortVariable()+"="+strconv.Itoa(port))
	}
	site = withTools(site, "")
	for i, spec := range services {
		if err := s.start(ctx, site, &service{Service: spec, port: s.ports[i]}, wait); err != nil {
			return nil, fmt.Errorf("starting service %s: %w", spec.Name, err)
		}
	}
	if len(services) == 1 {
		s.env = append(s.env, "PORT="+strconv.Itoa(s.ports[0]))
	}
	return s, nil
}

func (s *Services) start(ctx context.Context, site proc.Site, next *service, wait serviceTimeouts) (err error) {
	site.Env = slices.Concat(site.Env, s.env, []string{"PORT=" + strconv.Itoa(next.port)})
	next.output = proc.NewCapture(keepHead, keepTail)
	next.process, err = site.Start(ctx, proc.Command{Argv: proc.Shell(next.Cmd), Stdout: next.output, Stderr: next.output})
	if err != nil {
		return err
	}
	s.running = append(s.running, next)
	return next.await(ctx, site, wait)
}

// Env returns the variables that tell gates and sessions where the services are: NAME_PORT for each,
// and PORT when there is only one.
func (s *Services) Env() []string {
	if s == nil {
		return nil
	}
	return slices.Clone(s.env)
}

// Check returns an error that holds a *CommandError if a service has exited since it was ready.
func (s *Services) Check() error {
	if s == nil {
		return nil
	}
	for _, running := range s.running {
		if err := running.exited(); err != nil {
			return fmt.Errorf("checking service %s: %w", running.Name, err)
		}
	}
	return nil
}

// Stop ends the services, last first, and waits until they are gone. It may be called again.
func (s *Services) Stop() {
	if s == nil {
		return
	}
	for _, running := range slices.Backward(s.running) {
		running.stop()
	}
	ports.release(s.ports)
	s.running, s.ports = nil, nil
}

func (s *service) stop() {
	s.process.Stop()
	<-s.process.Done()
}

func (s *service) exited() error {
	select {
	case <-s.process.Done():
	default:
		return nil
	}
	result, err := s.process.Wait()
	if err != nil {
		return err
	}
	if result.ExitCode == 0 {
		return commandError(s.Cmd, s.output.String(), "exited; a service must stay in the foreground")
	}
	return commandError(s.Cmd, s.output.String(), "exited with code %d", result.ExitCode)
}

func (s *service) await(ctx context.Context, site proc.Site, wait serviceTimeouts) error {
	limit := wait.ready
	if s.Ready == "" {
		limit = wait.listen
	}
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		ready, said, err := s.probe(ctx, site, wait.check)
		if err == nil {
			err = s.exited()
		}
		late := time.Now().After(deadline)
		switch {
		case err != nil:
			return err
		case ready, late && s.Ready == "":
			return nil
		case late:
			s.stop()
			output := fmt.Sprintf("%s\n$ %s\n%s", s.output, s.Ready, said)
			return commandError(s.Cmd, output, "was not ready after %.0f s; make it listen on $PORT, or correct its ready command", limit.Seconds())
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.process.Done():
		case <-time.After(pause):
		}
	}
}

// probe asks once whether the service is ready, and returns what its ready command said.
func (s *service) probe(ctx context.Context, site proc.Site, timeout time.Duration) (ready bool, said string, err error) {
	if s.Ready != "" {
		result, said, err := capture(ctx, site, proc.Command{Argv: proc.Shell(s.Ready), Timeout: timeout})
		return succeeded(result), said, err
	}
	return site.Accepts(ctx, uint16(s.port)), "", nil //nolint:gosec // it is a port
}
