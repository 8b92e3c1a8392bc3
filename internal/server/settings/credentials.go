package settings

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	credentialsFile    = "app.json"
	credentialsVersion = 1
)

// Credentials are how Ralph proves to be the GitHub App.
type Credentials struct {
	AppID         int64  `json:"app_id"`
	PrivateKey    string `json:"private_key"`
	WebhookSecret string `json:"webhook_secret"`
	// APIURL is empty for github.com.
	APIURL string `json:"api_url,omitempty"`
	// SavedNetwork is the default of RALPH_NETWORK that `ralph setup` chose for this machine.
	SavedNetwork string `json:"network,omitempty"`
	// KeyFile is where PrivateKey was read from, if it has a file of its own.
	KeyFile string `json:"-"`
}

type savedCredentials struct {
	Version int `json:"version"`
	Credentials
}

// Check returns what is missing for a process that receives webhooks, calls GitHub, or both.
func (c Credentials) Check(receives, calls bool) error {
	var missing []string
	if calls && c.AppID == 0 {
		missing = append(missing, "RALPH_APP_ID")
	}
	if calls && c.PrivateKey == "" {
		missing = append(missing, "RALPH_PRIVATE_KEY or RALPH_PRIVATE_KEY_FILE")
	}
	if receives && c.WebhookSecret == "" {
		missing = append(missing, "RALPH_WEBHOOK_SECRET")
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the GitHub App's credentials are missing: run `ralph setup`, which creates the App and saves them "+
		"(`ralph setup --print-env` prints them for a container), or set %s", strings.Join(missing, ", "))
}

// CredentialsPath returns the file in dir that holds saved credentials.
func CredentialsPath(dir string) string { return filepath.Join(dir, credentialsFile) }

// Save writes the credentials to dir, for its owner alone.
func (c Credentials) Save(dir string) error {
	data, err := json.MarshalIndent(savedCredentials{credentialsVersion, c}, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, credentialsFile)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(append(data, '\n'))
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), CredentialsPath(dir))
}

func loadSaved(dir string) (Credentials, error) {
	data, err := os.ReadFile(CredentialsPath(dir))
	if dir == "" || errors.Is(err, fs.ErrNotExist) {
		return Credentials{}, nil
	}
	var saved savedCredentials
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && saved.Version != credentialsVersion {
		err = fmt.Errorf("it has format version %d, and this release reads %d: upgrade Ralph", saved.Version, credentialsVersion)
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("reading %s: %w", CredentialsPath(dir), err)
	}
	return saved.Credentials, nil
}

// credentials takes each value from the environment or else, unless that names another App, from the saved file.
func (e *reader) credentials(dir string) Credentials {
	c := Credentials{
		// A key that went through a one-line variable has its line breaks spelled out, or is in base64.
		PrivateKey:    strings.ReplaceAll(e.text("RALPH_PRIVATE_KEY"), `\n`, "\n"),
		WebhookSecret: e.text("RALPH_WEBHOOK_SECRET"),
		APIURL:        e.url("RALPH_GITHUB_API_URL"),
		KeyFile:       e.text("RALPH_PRIVATE_KEY_FILE"),
	}
	if id := e.text("RALPH_APP_ID"); id != "" {
		var err error
		if c.AppID, err = strconv.ParseInt(id, 10, 64); err != nil || c.AppID < 1 {
			e.fail("RALPH_APP_ID", "must be the number that the App's settings page calls App ID")
		}
	}
	if c.KeyFile != "" && c.PrivateKey == "" {
		key, err := os.ReadFile(c.KeyFile)
		if err != nil {
			// The error would quote the value, which may be the key itself.
			e.fail("RALPH_PRIVATE_KEY_FILE", fmt.Sprintf("must be the path of the App's .pem file: %v", errors.Unwrap(err)))
		}
		c.PrivateKey = strings.TrimPrefix(string(key), "\ufeff")
	}
	if pem, err := base64.StdEncoding.DecodeString(c.PrivateKey); err == nil && strings.Contains(string(pem), "-----BEGIN") {
		c.PrivateKey = string(pem)
	}
	if c.AppID != 0 && c.PrivateKey != "" && c.WebhookSecret != "" {
		return c
	}
	saved, err := loadSaved(dir)
	if err != nil {
		e.problems = append(e.problems, err)
	}
	if c.AppID == 0 || c.AppID == saved.AppID {
		c.AppID, c.PrivateKey = saved.AppID, cmp.Or(c.PrivateKey, saved.PrivateKey)
		c.WebhookSecret, c.APIURL = cmp.Or(c.WebhookSecret, saved.WebhookSecret), cmp.Or(c.APIURL, saved.APIURL)
		c.SavedNetwork = saved.SavedNetwork
	}
	return c
}
