package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ralph/app"
	"ralph/internal/server/settings"
	"ralph/internal/server/setup"
	"ralph/internal/text/escape"
)

// setupRun is one `ralph setup`.
type setupRun struct {
	org, publicURL             string
	printEnv, force, noBrowser bool
	apiURL, configDir, network string
	// say is for people, and env for the variables.
	say, env io.Writer
}

func newSetupCommand() *cobra.Command {
	var s setupRun
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Create your GitHub App and save its credentials",
		Long: "Create a private GitHub App in the browser, and save its credentials for `ralph serve`.\n" +
			"For Enterprise Server, set RALPH_GITHUB_API_URL first.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s.say, s.env = cmd.OutOrStdout(), cmd.OutOrStdout()
			if s.printEnv {
				s.say = cmd.ErrOrStderr()
			}
			return s.run(cmd.Context(), cmd.InOrStdin())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.org, "org", "", "the organisation that owns the App and its repositories (default: your own account)")
	flags.StringVar(&s.publicURL, "url", "", "where GitHub can reach Ralph (default: RALPH_PUBLIC_URL; with neither, Ralph polls)")
	flags.BoolVar(&s.printEnv, "print-env", false, "print the credentials as variables for a container: the saved ones, or else a new App's")
	flags.BoolVar(&s.force, "force", false, "create another App, and replace the saved credentials")
	flags.BoolVar(&s.noBrowser, "no-browser", false, "print what to paste into a browser on another machine")
	return cmd
}

var (
	accountName        = regexp.MustCompile(`^[\w.-]{0,100}$`)
	credentialVariable = regexp.MustCompile(`^RALPH_(APP_ID|PRIVATE_KEY|PRIVATE_KEY_FILE|WEBHOOK_SECRET)=.`)
)

func (s *setupRun) run(ctx context.Context, in io.Reader) error {
	if s.org = strings.TrimPrefix(strings.TrimSpace(s.org), "@"); !accountName.MatchString(s.org) {
		return fmt.Errorf("--org is %q; give the organisation's name alone, such as acme", s.org)
	}
	environ := slices.DeleteFunc(os.Environ(), credentialVariable.MatchString)
	// With no place to look for saved credentials, these are the environment's settings alone.
	given, err := settings.Load(slices.Concat(environ, []string{"HOME=", "XDG_CONFIG_HOME=", "RALPH_DATA_DIR=" + os.TempDir()}))
	if err != nil {
		return err
	}
	saved, unreadable := settings.Load(environ)
	s.apiURL, s.configDir = given.APIURL, saved.ConfigDir
	if _, err := os.Lstat(s.savedPath()); err == nil && s.configDir != "" && !s.force {
		return s.keepSaved(saved.Credentials, unreadable)
	}
	if err := setup.CheckWritable(s.configDir); err != nil && !s.printEnv {
		return fmt.Errorf("the credentials could not be saved: %w; set XDG_CONFIG_HOME, or add --print-env", err)
	}
	s.network = s.chooseNetwork(ctx, saved)
	s.publicURL = cmp.Or(strings.TrimSpace(s.publicURL), given.Web.PublicURL)
	flow := setup.Flow{Form: s.form, Finish: s.finish, In: in, Out: s.say}
	if !s.noBrowser {
		flow.Browse = setup.Browser(ctx)
	}
	installURL, err := flow.Run(ctx)
	if err != nil {
		return err
	}
	s.sayWhatNext(installURL)
	return nil
}

func (s *setupRun) savedPath() string { return settings.CredentialsPath(s.configDir) }

// keepSaved prints the saved credentials if that is all that was asked for, and otherwise refuses.
func (s *setupRun) keepSaved(saved settings.Credentials, unreadable error) error {
	if problem := cmp.Or(unreadable, saved.Check(true, true)); problem != nil {
		return fmt.Errorf("%w; add --force to create another App and replace %s", problem, s.savedPath())
	}
	if !s.printEnv || s.org != "" || s.publicURL != "" {
		return fmt.Errorf("%s already holds the credentials of App %d: `ralph doctor` checks them, `ralph setup --print-env` "+
			"prints them, and --force creates another App and replaces them", s.savedPath(), saved.AppID)
	}
	fmt.Fprintf(s.say, "The credentials of App %d, from %s.\n", saved.AppID, s.savedPath())
	_, err := io.WriteString(s.env, setup.Variables(saved))
	return err
}

func (s *setupRun) form(redirectURL, state string) (action, manifest string, err error) {
	// An App's name must be unique on all of GitHub.
	name := "ralph-" + strings.ToLower(rand.Text()[:6])
	return app.Manifest{APIURL: s.apiURL, Name: name, Org: s.org, PublicURL: s.publicURL, RedirectURL: redirectURL, State: state}.Form()
}

func (s *setupRun) finish(ctx context.Context, code string) (installURL string, err error) {
	created, err := app.ConvertManifest(ctx, s.apiURL, code)
	if err != nil {
		return "", unfinished(err)
	}
	c := settings.Credentials{
		AppID: created.AppID, PrivateKey: created.PrivateKey, APIURL: s.apiURL, SavedNetwork: s.network,
		WebhookSecret: cmp.Or(created.WebhookSecret, rand.Text()),
	}
	fmt.Fprintf(s.say, "\nCreated %s.\n", escape.OneLine(created.String()))
	err = setup.CheckWritable(s.configDir)
	if err == nil {
		err = c.Save(s.configDir)
	}
	switch {
	case err == nil:
		fmt.Fprintf(s.say, "Its credentials are in %s, which only you can read.\n", s.savedPath())
		s.sayNetwork()
	case s.printEnv:
		fmt.Fprintf(s.say, "Keep the variables, because they could not be saved: %v.\n", err)
	default:
		return "", unfinished(fmt.Errorf("saving the credentials: %w; delete the App on GitHub and run `ralph setup` again", err))
	}
	if created.WebhookSecret == "" {
		fmt.Fprintln(s.say, "GitHub made no webhook secret, so Ralph did. Webhooks are refused until you copy RALPH_WEBHOOK_SECRET,\n"+
			"from `ralph setup --print-env`, into the App's settings.")
	}
	if s.printEnv {
		_, err = io.WriteString(s.env, setup.Variables(c))
	}
	return created.InstallURL(), err
}

func (s *setupRun) sayWhatNext(installURL string) {
	fmt.Fprintf(s.say, "\nNext:\n  1. Install the App on your repositories: %s\n"+
		"  2. Set your agent's key, such as ANTHROPIC_API_KEY, and run `ralph doctor`.\n"+
		"  3. Run `ralph serve`, and put the label `ralph` on an issue.\n", escape.OneLine(installURL))
	if s.publicURL == "" {
		fmt.Fprintln(s.say, "\nWith no public URL, Ralph polls GitHub, once a minute by default.")
	}
	if slices.ContainsFunc(os.Environ(), credentialVariable.MatchString) {
		fmt.Fprintln(s.say, "\nThis environment holds other credentials, which win over saved ones: "+
			"unset RALPH_APP_ID, RALPH_PRIVATE_KEY, RALPH_PRIVATE_KEY_FILE and RALPH_WEBHOOK_SECRET.")
	}
}
