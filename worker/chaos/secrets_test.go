package chaos_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltaworker/deltaworker/delta/deltatest"
	"github.com/deltaworker/deltaworker/publish"
	"github.com/deltaworker/deltaworker/publish/rabbit/rabbittest"
)

func createCustomer(t *testing.T, db deltatest.Database) (definition string) {
	db.Create(t, "dbo.customer", "id int NOT NULL", "PRIMARY KEY (id)")
	db.Create(t, "stg.customer", "id int NULL")
	db.Insert(t, "stg.customer", deltatest.Row{"1"})
	return "tables:\n  customer: {source: stg.customer, target: dbo.customer}\n"
}

// expect runs a command that must end by itself, and returns all that it printed.
func expect(t *testing.T, succeeds bool, settings []string, args ...string) string {
	t.Helper()
	var out strings.Builder
	cmd := command(t, settings, args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	must(t, cmd.Start())
	hung := time.AfterFunc(rabbittest.Patience, func() { _ = cmd.Process.Kill() })
	if err := cmd.Wait(); !hung.Stop() || (err == nil) != succeeds {
		t.Errorf("%v with %s: %v\n%s", args, settings[len(settings)-1], err, &out)
	}
	return out.String()
}

// TestChaos hunts through outages. This hunts through wrong settings.
func TestPasswordsStayOutOfErrors(t *testing.T) {
	needs(t, faultCount, "faults")
	const wrong = "Hunted-Wrong-7"
	_, db := startPostgres(t)
	broker := startBroker(t, "")
	passwords := []string{wrong, brokerPassword, passwordOf(t, db.URL)}
	spoil := func(url string) []string {
		mistyped := withPassword(t, url, wrong)
		return []string{mistyped, strings.Replace(mistyped, wrong, wrong+"%zz", 1), "x" + mistyped}
	}
	badDatabases := spoil(db.URL)
	if url := os.Getenv("DELTAWORKER_TEST_SQLSERVER_URL"); url != "" {
		u := parse(t, url)
		ado := fmt.Sprintf("Server=%s,%s;User Id=%s;Password=%s;Encrypt=", u.Hostname(), u.Port(), u.User.Username(), wrong)
		badDatabases = slices.Concat(badDatabases, spoil(url), []string{ado + "disable", ado + "perhaps"})
	}
	connections, tables := "connections:\n", createCustomer(t, db)
	request := []string{"request", "--wait", "--json", "customer"}
	for i, url := range badDatabases {
		connections += fmt.Sprintf("  c%d: {url: %q}\n", i, url)
		tables += fmt.Sprintf("  t%d: {source: stg.customer, target: dbo.customer, connection: c%[1]d}\n", i)
		request = append(request, fmt.Sprint("t", i))
	}

	received := rabbittest.Subscribe(t, publish.Options{URL: broker.url}, publish.Subscription{})
	fleet := startFleet(t, 1, connections+tables, "DELTAWORKER_DB_URL="+db.URL, "DELTAWORKER_AMQP_URL="+broker.url, "DELTAWORKER_RETRY_DELAYS=10ms")
	output := expect(t, false, fleet.settings, request...) + expect(t, false, fleet.settings, "check")
	output += expect(t, true, fleet.settings, "dead", "list", "--json") + expect(t, false, fleet.settings, "runs", "--json")
	for range 1 + len(badDatabases) + 1 {
		hunt(t, "an event", string(rabbittest.Next(t, received).JSON), passwords...)
	}
	for _, url := range badDatabases {
		for _, args := range [][]string{{"serve"}, {"run", "customer"}, {"plan", "customer"}, {"migrate"}} {
			output += expect(t, false, append(slices.Clone(fleet.settings), "DELTAWORKER_DB_URL="+url), args...)
		}
	}
	for _, url := range spoil(broker.url) {
		for _, args := range [][]string{{"serve"}, {"request", "customer"}, {"dead", "list"}} {
			output += expect(t, false, append(slices.Clone(fleet.settings), "DELTAWORKER_AMQP_URL="+url), args...)
		}
	}
	hunt(t, "a command's output", output, passwords...)
	hunt(t, "the log", fleet.log(), passwords...)
	hunt(t, "the RunLog", fmt.Sprint(db.Rows(t, "SELECT * FROM etl.RunLog")), passwords...)
}

// certify writes a certificate for 127.0.0.1 and that of its new authority, in one file.
func certify(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = rand.Text()
	authority, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	leaf := &x509.Certificate{NotBefore: template.NotBefore, NotAfter: template.NotAfter, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	leaf.Subject.CommonName = "test"
	signed, err := x509.CreateCertificate(rand.Reader, leaf, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	dir := t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	chain := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority}))
	must(t, os.WriteFile(certFile, chain, 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return certFile, keyFile
}

// The servers come from the system's packages, since a container would not see the files.
func TestTLS(t *testing.T) {
	needs(t, faultCount, "faults")
	cert, key := certify(t)
	stranger, _ := certify(t)

	postgres, db := startPostgres(t, "NO_DOCKER=1")
	for name, path := range map[string]string{"server.crt": cert, "server.key": key} {
		text, err := os.ReadFile(path)
		must(t, err)
		// The server writes its own files, so that they have the owner that it insists on.
		db.Exec(t, fmt.Sprintf("COPY (SELECT string_to_table('%s', chr(10))) TO PROGRAM 'umask 77; cat > %s'", text, name))
	}
	db.Exec(t, "ALTER SYSTEM SET ssl = on")
	postgres.restart(false)
	databaseURL := func(authority string) string {
		return "DELTAWORKER_DB_URL=" + strings.Replace(db.URL, "sslmode=disable", "sslmode=verify-full&sslrootcert="+authority, 1)
	}

	address := freeAddress(t)
	startBroker(t, fmt.Sprintf("listeners.ssl.1 = %s\nssl_options.cacertfile = %s\nssl_options.certfile = %[2]s\nssl_options.keyfile = %s\n"+
		"ssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = true", address, cert, key), "NO_DOCKER=1")

	fleet := startFleet(t, 1, createCustomer(t, db), databaseURL(cert), "DELTAWORKER_AMQP_URL=amqps://guest:"+brokerPassword+"@"+address,
		"DELTAWORKER_AMQP_CA_FILE="+cert, "DELTAWORKER_AMQP_CERT_FILE="+cert, "DELTAWORKER_AMQP_KEY_FILE="+key)
	expect(t, true, fleet.settings, "request", "--wait", "customer")
	if got := db.Value(t, "SELECT COUNT(*) FROM dbo.customer"); got != "1" {
		t.Errorf("loaded %s rows", got)
	}
	expect(t, false, append(slices.Clone(fleet.settings), "DELTAWORKER_AMQP_CERT_FILE=", "DELTAWORKER_AMQP_KEY_FILE="), "request", "customer")
	for _, untrusting := range []string{"DELTAWORKER_AMQP_CA_FILE=" + stranger, databaseURL(stranger)} {
		if out := expect(t, false, append(slices.Clone(fleet.settings), untrusting), "serve"); !strings.Contains(out, "certificate") {
			t.Errorf("with %s: %s", untrusting, out)
		}
	}
}
