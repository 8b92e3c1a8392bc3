package fakehub

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/gorilla/mux"
)

// route is one operation of the REST API, spelt as in GitHub's OpenAPI description.
type route struct {
	pattern string
	status  int
	// needs is a kind of credential, or permissions of which any one will do: to read for GET, else to write.
	needs  string
	handle handler
}

const (
	needsNothing      = "(nothing)"
	needsJWT          = "(jwt)"
	needsToken        = "(token)"
	needsInstallation = "(installation)"
	issuesOrPulls     = "issues pull_requests"

	repoPrefix = "/repos/{owner}/{repo}"
)

var routes = []route{
	{"GET /app", 200, needsJWT, getApp},
	{"GET /app/hook/config", 200, needsJWT, getHookConfig},
	{"GET /app/installations", 200, needsJWT, listInstallations},
	{"GET /app/installations/{installation_id}", 200, needsJWT, getInstallation},
	{"POST /app/installations/{installation_id}/access_tokens", 201, needsJWT, createToken},
	{"POST /app-manifests/{code}/conversions", 201, needsNothing, convertManifest},
	{"GET /installation/repositories", 200, needsInstallation, listInstallationRepos},
	{"DELETE /installation/token", 204, needsInstallation, revokeToken},
	{"GET /user", 200, needsToken, getViewer},
	{"GET /users/{username}", 200, needsNothing, getUser},

	{"GET /repos/{owner}/{repo}", 200, "metadata", getRepo},
	{"GET /repos/{owner}/{repo}/installation", 200, needsJWT, getRepoInstallation},
	{"GET /repos/{owner}/{repo}/collaborators/{username}/permission", 200, "metadata", getPermission},
	{"GET /repos/{owner}/{repo}/rules/branches/{branch}", 200, "metadata", listRules},

	{"GET /repos/{owner}/{repo}/issues", 200, "issues", listIssues},
	{"GET /repos/{owner}/{repo}/issues/{issue_number}", 200, issuesOrPulls, onIssue(getIssue)},
	{"PATCH /repos/{owner}/{repo}/issues/{issue_number}", 200, issuesOrPulls, onIssue(updateIssue)},
	{"GET /repos/{owner}/{repo}/issues/{issue_number}/events", 200, issuesOrPulls, onIssue(listIssueEvents)},
	{"GET /repos/{owner}/{repo}/issues/{issue_number}/sub_issues", 200, "issues", onIssue(listSubIssues)},
	{"GET /repos/{owner}/{repo}/issues/{issue_number}/labels", 200, issuesOrPulls, onIssue(listIssueLabels)},
	{"POST /repos/{owner}/{repo}/issues/{issue_number}/labels", 200, issuesOrPulls, onIssue(addIssueLabels)},
	{"DELETE /repos/{owner}/{repo}/issues/{issue_number}/labels/{name}", 200, issuesOrPulls, onIssue(removeIssueLabel)},
	{"GET /repos/{owner}/{repo}/labels", 200, issuesOrPulls, listLabels},
	{"POST /repos/{owner}/{repo}/labels", 201, issuesOrPulls, createLabel},
	{"GET /repos/{owner}/{repo}/labels/{name}", 200, issuesOrPulls, getLabel},

	{"GET /repos/{owner}/{repo}/issues/{issue_number}/comments", 200, issuesOrPulls, onIssue(listIssueComments)},
	{"POST /repos/{owner}/{repo}/issues/{issue_number}/comments", 201, issuesOrPulls, onIssue(createComment)},
	{"GET /repos/{owner}/{repo}/issues/comments", 200, issuesOrPulls, listRepoComments},
	{"GET /repos/{owner}/{repo}/issues/comments/{comment_id}", 200, issuesOrPulls, onComment(getComment)},
	{"PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", 200, issuesOrPulls, onComment(updateComment)},
	{"DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}", 204, issuesOrPulls, onComment(deleteComment)},
	{"GET /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions", 200, issuesOrPulls, onComment(listReactions)},
	{"POST /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions", 201, issuesOrPulls, onComment(createReaction)},

	{"GET /repos/{owner}/{repo}/pulls", 200, "pull_requests", listPulls},
	{"POST /repos/{owner}/{repo}/pulls", 201, "pull_requests", createPull},
	{"GET /repos/{owner}/{repo}/pulls/{pull_number}", 200, "pull_requests contents", onPull(getPull)},
	{"PATCH /repos/{owner}/{repo}/pulls/{pull_number}", 200, "pull_requests", onPull(updatePull)},
	{"PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge", 200, "contents", onPull(mergePull)},
	{"POST /repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers", 201, "pull_requests", onPull(requestReviewers)},
	{"GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews", 200, "pull_requests", onPull(listReviews)},
	{"GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews/{review_id}/comments", 200, "pull_requests", onPull(listCommentsOfReview)},
	{"GET /repos/{owner}/{repo}/pulls/{pull_number}/comments", 200, "pull_requests", onPull(listReviewComments)},
	{"POST /repos/{owner}/{repo}/pulls/{pull_number}/comments", 201, "pull_requests", onPull(createReviewComment)},
	{"POST /repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies", 201, "pull_requests", onPull(createReviewComment)},

	{"POST /repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions", 201, "pull_requests", reactToReviewComment},
	{"GET /repos/{owner}/{repo}/branches/{branch}", 200, "contents", onGit(getBranch)},
	{"GET /repos/{owner}/{repo}/contents/{path}", 200, "contents", onGit(getContent)},
	{"POST /repos/{owner}/{repo}/git/blobs", 201, "contents", onGit(createBlob)},
	{"POST /repos/{owner}/{repo}/git/trees", 201, "contents", onGit(createTree)},
	{"POST /repos/{owner}/{repo}/git/commits", 201, "contents", onGit(createCommit)},
	{"GET /repos/{owner}/{repo}/git/commits/{commit_sha}", 200, "contents", onGit(getCommit)},
	{"GET /repos/{owner}/{repo}/git/ref/{ref}", 200, "contents", onGit(getRef)},
	{"GET /repos/{owner}/{repo}/git/matching-refs/{ref}", 200, "contents", onGit(listRefs)},
	{"POST /repos/{owner}/{repo}/git/refs", 201, "contents", onGit(createRef)},
	{"PATCH /repos/{owner}/{repo}/git/refs/{ref}", 200, "contents", onGit(updateRef)},
	{"DELETE /repos/{owner}/{repo}/git/refs/{ref}", 204, "contents", onGit(deleteRef)},

	{"POST /repos/{owner}/{repo}/check-runs", 201, "checks", createCheckRun},
	{"GET /repos/{owner}/{repo}/check-runs/{check_run_id}", 200, "checks", onCheckRun(getCheckRun)},
	{"PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}", 200, "checks", onCheckRun(updateCheckRun)},
	{"GET /repos/{owner}/{repo}/check-runs/{check_run_id}/annotations", 200, "checks", onCheckRun(listAnnotations)},
	{"GET /repos/{owner}/{repo}/commits/{ref}/check-runs", 200, "checks", listCheckRuns},
	{"GET /repos/{owner}/{repo}/commits/{ref}/status", 200, "statuses", getCombinedStatus},
	{"GET /repos/{owner}/{repo}/commits/{ref}/statuses", 200, "statuses", listStatuses},
	{"POST /repos/{owner}/{repo}/statuses/{sha}", 201, "statuses", createStatus},
	{"GET /repos/{owner}/{repo}/actions/runs", 200, "actions", listWorkflowRuns},
	{"GET /repos/{owner}/{repo}/actions/runs/{run_id}", 200, "actions", onJob(getWorkflowRun)},
	{"GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs", 200, "actions", onJob(listJobs)},
	{"GET /repos/{owner}/{repo}/actions/jobs/{job_id}", 200, "actions", onJob(getJob)},
	{"GET /repos/{owner}/{repo}/actions/jobs/{job_id}/logs", 302, "actions", onJob(redirectToLog)},
}

var (
	numericParameter = regexp.MustCompile(`\{(\w+_(?:id|number))\}`)
	slashedParameter = regexp.MustCompile(`\{(ref|branch|name)\}`)
)

func (h *Hub) router() http.Handler {
	router := mux.NewRouter().SkipClean(true)
	for _, rt := range routes {
		method, path, _ := strings.Cut(rt.pattern, " ")
		paths := []string{path}
		if rest, ok := strings.CutPrefix(path, repoPrefix); ok {
			paths = append(paths, "/repositories/{repository_id}"+rest)
		}
		for _, path := range paths {
			path = numericParameter.ReplaceAllString(path, "{$1:[0-9]+}")
			path = slashedParameter.ReplaceAllString(path, "{$1:.+}")
			router.Handle(h.apiPrefix()+path, h.serve(rt)).Methods(method)
		}
	}
	router.Handle(h.graphQLPath(), h.serve(route{"POST /graphql", 200, needsToken, runGraphQL})).Methods("POST")
	router.HandleFunc("/settings/apps/new", h.registerApp).Methods("POST")
	router.HandleFunc("/organizations/{org}/settings/apps/new", h.registerApp).Methods("POST")
	router.HandleFunc("/{pages:apps|github-apps}/{slug}/installations/new", h.installEverywhere).Methods("GET")
	router.PathPrefix("/user-attachments/").HandlerFunc(h.serveAttachment).Methods("GET")
	router.HandleFunc("/job-logs/{key}", h.serveLog).Methods("GET")
	router.HandleFunc("/{owner}/{repo}/info/refs", h.serveGit).Methods("GET")
	router.HandleFunc("/{owner}/{repo}/{service:git-upload-pack|git-receive-pack}", h.serveGit).Methods("POST")
	router.HandleFunc("/{owner}/{repo}/info/lfs/objects/batch", h.serveLFSBatch).Methods("POST")
	router.HandleFunc("/lfs-objects/{owner}/{repo}/{oid}", h.serveLFSObject).Methods("GET", "PUT")
	router.NotFoundHandler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeError(w, errNotFound) })
	router.MethodNotAllowedHandler = router.NotFoundHandler
	return router
}
