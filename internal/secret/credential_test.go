package secret_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/secret"
)

func TestOnlyAWholeWordNamesACredential(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "KEY X-Api-Key apiKey APIKey API_KEY2 GITHUB_TOKEN PGPASSWORD db.password Proxy-Authorization Cookie TLS_PEM AWS_ACCESS_KEY_ID",
		false: "STAGE DB MONKEY KEYSPACE AUTHOR SHIPPING max_tokens PWD AUTH_HOST TOKEN_URL PROJECT_KEY -",
	} {
		for name := range strings.FieldsSeq(names) {
			if secret.NamesCredential(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestStripCredentialsKeepsWhereAValueLeads(t *testing.T) {
	for given, want := range map[string]string{
		"postgres://u:p@ss@staging/db":           "postgres://staging/db",
		"https://host/@me?stage=dev&api_key=1":   "https://host/@me?stage=dev&api_key=",
		"--db=mysql://host/db?password=a=b":      "--db=mysql://host/db?password=",
		"Server=staging;Pwd=x;Database=shop":     "Server=staging;Pwd=;Database=shop",
		"host=staging password=x dbname=shop":    "host=staging password= dbname=shop",
		"https://host?to=ann@example.com&sig=00": "https://host?to=ann@example.com&sig=",
	} {
		if diff := cmp.Diff(want, secret.StripCredentials(given)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", given, diff)
		}
	}
}
