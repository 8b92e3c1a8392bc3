// Package fakehub is a stateful stand-in for GitHub on loopback, for tests and the demo. It serves the REST and
// GraphQL calls that a GitHub App needs and real git and Git LFS over HTTP, sends signed webhooks, and refuses what GitHub
// refuses. It needs only git (2.38 or later once a pull request's base has moved on).
//
// # Starting
//
//	hub, err := fakehub.Start(fakehub.Options{Dir: t.TempDir()})
//	defer hub.Close()
//	app := hub.App() // ID, PrivateKey, WebhookSecret, Login; the API is at hub.APIURL()
//	repo := hub.CreateRepo("acme/shop", fakehub.Files{"go.mod": "module shop\n"})
//	hub.SetWebhookURL(receiver + "/webhook")
//
// There is one App, installed on each owner as its first repository is created. Repositories are private, their
// default branch is main, and they cost nothing on disk until their git data is first used.
//
// # Acting as people
//
// A method that acts takes the actor's login first. Every repository starts with the collaborators "admin",
// "maintainer", "writer", "triager" and "reader"; any other login, such as "stranger", has no access, and one that
// ends in "[bot]" is a bot. People are never refused, so that a test can stage what an issue template or a bypass
// list allows.
//
//	n := repo.OpenIssue("writer", "Add totals", body, "ralph")
//	repo.Comment("stranger", n, "/ralph stop")
//	sha, err := repo.Push("writer", "main", "Add a note", fakehub.Files{"NOTE": "hello\n"})
//	repo.RunCI(fakehub.CI{SHA: sha, Name: "test", Conclusion: "failure", Log: "FAIL"})
//
// Methods that run git return an error. The others cannot fail, and panic when given an issue, comment or check run
// that does not exist. Every method is safe for concurrent use, and what it returns is a copy.
//
// # Webhooks
//
// Events go out one at a time in the background, for the App's own actions too; [Hub.Flush] waits for them. With
// no URL they are recorded but not sent, as if lost, and [Hub.Redeliver] can send them later. The events are issues,
// issue_comment, pull_request, pull_request_review, pull_request_review_comment, pull_request_review_thread,
// check_run, check_suite, workflow_run, repository, installation and installation_repositories, each only if
// the App subscribes to it.
//
// # Faults
//
//	hub.Inject(fakehub.Fault{Method: "POST", Path: "/pulls$", Status: 502, After: true})
//	hub.Inject(fakehub.Fault{Path: "git-receive-pack$", Hang: time.Minute})
//	hub.Inject(fakehub.Fault{Limit: fakehub.Secondary, Status: 429, RetryAfter: time.Second})
//
// See also [Hub.ExpireTokens], [Hub.SetTokenLifetime], [Hub.SetRateLimit], [Hub.SetContentLimit], [Hub.SetPageSize],
// [Hub.RenameApp], [Repo.SetRules], [Repo.RequireChecks] and [Repo.Configure].
// [Hub.Requests] and [Hub.Count] show what was asked.
//
// # Fidelity
//
// Times have GitHub's precision of one second; [Hub.Advance] puts two actions in different seconds without a wait.
// Responses hold a subset of GitHub's fields, and routes.go lists every route. To compare them and the webhooks
// with GitHub's OpenAPI description and example payloads:
//
//	npm install --prefix DIR @octokit/openapi @octokit/webhooks-examples
//	OCTOKIT=DIR/node_modules/@octokit go test -tags octokit -run Octokit -v ./internal/fakehub
//
// The wording of refusals follows GitHub's documentation and public reports, not recordings of GitHub itself.
package fakehub
