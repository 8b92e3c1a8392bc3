package setup

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"

	"ralph/internal/server/settings"
)

// Variables returns the credentials as lines of NAME=value. The key is in base64, because a shell, Docker,
// Compose and kubectl disagree about quotes and line breaks.
func Variables(c settings.Credentials) string {
	text := fmt.Sprintf("RALPH_APP_ID=%d\nRALPH_PRIVATE_KEY=%s\nRALPH_WEBHOOK_SECRET=%s\n",
		c.AppID, base64.StdEncoding.EncodeToString([]byte(strings.TrimSpace(c.PrivateKey)+"\n")), c.WebhookSecret)
	if c.APIURL != "" {
		text += "RALPH_GITHUB_API_URL=" + c.APIURL + "\n"
	}
	return text
}

// CheckWritable finds out whether credentials can be saved in dir, since GitHub hands out a key only once.
func CheckWritable(dir string) error {
	if dir == "" {
		return errors.New("neither HOME nor XDG_CONFIG_HOME is set")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	trial, err := os.CreateTemp(dir, "trial")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}
