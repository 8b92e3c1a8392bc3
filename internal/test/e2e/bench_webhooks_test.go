package e2e

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
	"ralph/jobs"
)

const (
	connections   = 32
	perConnection = 500
	rounds        = 6
)

// idleProbot is a Probot app that does nothing with a delivery.
const idleProbot = `
import { createServer } from "node:http";
import { createNodeMiddleware, Probot } from "probot";
const probot = new Probot({ appId: 1, privateKey: process.env.KEY, secret: process.env.SECRET, logLevel: "error", baseUrl: process.env.API });
const middleware = await createNodeMiddleware((app) => app.on("issues.labeled", () => {}), { probot, webhooksPath: "/webhook" });
const server = createServer(middleware).listen(0, "127.0.0.1", () => console.log("127.0.0.1:" + server.address().port));
`

// BenchmarkWebhooks needs PROBOT to name a directory in which `npm install probot` has been run.
func BenchmarkWebhooks(b *testing.B) {
	if os.Getenv("PROBOT") == "" {
		b.Skip("PROBOT is not set")
	}
	w := newWorld(b, fakehub.Options{})
	redis, _ := startRedis(b)
	server := w.launch([]string{"serve", "--role", "web"}, "RALPH_REDIS_URL="+redis)
	server.awaitReady()
	request := signedDelivery(w.hub.App().WebhookSecret)
	// They take turns, so that a slow spell of the machine falls on both. The first round is for warming up.
	probot := startProbot(b, w)
	var ourTimes, theirTimes []time.Duration
	for range rounds {
		ourTimes = append(ourTimes, deliverAll(b, strings.TrimPrefix(server.url, "http://"), request))
		theirTimes = append(theirTimes, deliverAll(b, probot, request))
	}
	ours, theirs := connections*perConnection/median(ourTimes[1:]).Seconds(), connections*perConnection/median(theirTimes[1:]).Seconds()

	queue, err := jobs.Open(b.Context(), jobs.Config{RedisURL: redis})
	if err != nil {
		b.Fatal(err)
	}
	defer queue.Close()
	if depths, err := queue.Depths(b.Context()); err != nil || depths.Events != rounds*connections*perConnection {
		b.Errorf("%d of %d deliveries are queued: %v", depths.Events, rounds*connections*perConnection, err)
	}
	b.ReportMetric(ours, "deliveries/s")
	b.ReportMetric(theirs, "baseline-deliveries/s")
	b.ReportMetric(ours/theirs, "ratio")
}

func startProbot(b *testing.B, w *world) (address string) {
	cmd := exec.CommandContext(context.Background(), testenv.Program(b, "node"), "--input-type=module", "-e", idleProbot)
	cmd.Dir, cmd.Stderr = os.Getenv("PROBOT"), os.Stderr
	cmd.Env = testenv.Clean(b, "NODE_ENV=production", "KEY="+string(w.hub.App().PrivateKey), "SECRET="+w.hub.App().WebhookSecret, "API="+w.hub.APIURL())
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, _ := bufio.NewReader(out).ReadString('\n')
	if address = regexp.MustCompile(`^127\.0\.0\.1:\d+`).FindString(line); address == "" {
		b.Fatalf("Probot printed %q", line)
	}
	return address
}

// signedDelivery returns a request with 10 KB of payload: a 1 KB issue among many short fields, as GitHub's have.
func signedDelivery(secret string) []byte {
	payload := fmt.Sprintf(`{"action":"labeled","label":{"name":"ralph"},"installation":{"id":1},"sender":{"login":"writer","type":"User"},`+
		`"repository":{"id":2,"name":"shop","owner":{"login":"acme"}},"issue":{"number":3,"body":%q`, stories(12))
	for i := 0; len(payload) < 10<<10; i++ {
		payload += fmt.Sprintf(`,"field_%d_url":"https://api.github.com/repos/acme/shop/things{/number}"`, i)
	}
	payload += "}}"
	signature := hmac.New(sha256.New, []byte(secret))
	signature.Write([]byte(payload))
	return fmt.Appendf(nil, "POST /webhook HTTP/1.1\r\nHost: ralph\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"+
		"X-GitHub-Event: issues\r\nX-GitHub-Delivery: 1\r\nX-Hub-Signature-256: sha256=%x\r\n\r\n%s", len(payload), signature.Sum(nil), payload)
}

// deliverAll sends one round, and returns how long it took.
func deliverAll(b *testing.B, address string, request []byte) time.Duration {
	var senders sync.WaitGroup
	began := time.Now()
	for range connections {
		senders.Go(func() {
			if err := deliver(b.Context(), address, request); err != nil {
				b.Error(err)
			}
		})
	}
	senders.Wait()
	return time.Since(began)
}

// deliver writes to a bare connection, to leave the processors to the server.
func deliver(ctx context.Context, address string, request []byte) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	answers := bufio.NewReader(conn)
	for range perConnection {
		if _, err := conn.Write(request); err != nil {
			return err
		}
		answer, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, answer.Body)
		if answer.Body.Close() != nil || answer.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s answered %s", address, answer.Status)
		}
	}
	return nil
}
