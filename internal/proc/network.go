package proc

import (
	"os"
	"slices"
	"strings"
)

var (
	proxyVariables = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
		"http_proxy", "https_proxy", "all_proxy", "no_proxy", "NODE_USE_ENV_PROXY",
	}
	// Those of OpenSSL and Go, Python's requests, curl, Node and uv.
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
		"NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "UV_NATIVE_TLS",
	}
)

// NetworkEnv returns the process's variables that name a proxy or the certificates to
// trust. A child that calls other hosts needs them behind a company's firewall.
func NetworkEnv() map[string]string {
	env := map[string]string{}
	for _, name := range slices.Concat(proxyVariables, certificateVariables) {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	return env
}

// ProxiesWithPassword names those of the variables that are to be masked.
func ProxiesWithPassword() []string {
	return slices.DeleteFunc(slices.Clone(proxyVariables), func(name string) bool {
		return !strings.Contains(os.Getenv(name), "@")
	})
}
