package caddymodule

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/cli/sidecar"
)

func init() { subcommands = append(subcommands, sidecarCommand) }

func sidecarCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sidecar",
		Short: "Runs the gate in a container, configured by REACH_* variables",
		Long: `Runs the gate with the settings in the environment. It needs REACH_PUBLIC_URL and
REACH_UPSTREAM, or a Caddyfile named in REACH_CONFIG; docs/sidecar.md has the rest.
A second port has /livez, /readyz and /metrics. SIGTERM drains it.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := startSidecar(); err != nil {
				return err
			}
			select {} // Caddy exits on a signal
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "ready",
		Short: "Fails unless the sidecar in this container is ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return sidecar.AskReady(cmd.Context(), probesAddress(sidecar.Read(os.Environ())))
		},
	})
	return cmd
}

func probesAddress(env *sidecar.Env) string { return env.Address("REACH_METRICS_LISTEN", ":9090") }

// sidecarConfig is what the environment comes to.
type sidecarConfig struct {
	raw                   []byte // Caddy's JSON
	file, probes, waitFor string
}

func startSidecar() error {
	caddy.TrapSignals()
	cfg, err := readSidecar()
	if err != nil {
		return err
	}
	_, _ = memlimit.Set(memlimit.WithProvider(memlimit.FromCgroup)) // as `caddy run` does; there may be no cgroup
	probes := &sidecar.Probes{Draining: caddy.Exiting, WaitFor: cfg.waitFor, Registry: func() *prometheus.Registry {
		running := caddy.ActiveContext()
		return running.GetMetricsRegistry()
	}}
	probes.Started = func() bool { return awaitRunningConfig() == nil }
	if err := probes.Start(cfg.probes); err != nil {
		return fmt.Errorf("REACH_METRICS_LISTEN: %w", err)
	}
	if cfg.file != "" {
		caddy.SetLastConfig(cfg.file, "", func(string, string) error { // for SIGUSR1
			cfg, err := readSidecar()
			if err != nil {
				return err
			}
			return caddy.Load(cfg.raw, true)
		})
	}
	if err := caddy.Load(cfg.raw, true); err != nil {
		return err
	}
	if err := awaitRunningConfig(); err != nil {
		return errors.Join(err, caddy.Stop())
	}
	caddy.Log().Info("the sidecar is up")
	return nil
}

func readSidecar() (cfg sidecarConfig, err error) {
	env := sidecar.Read(os.Environ())
	cfg = sidecarConfig{file: env.Text("REACH_CONFIG"), probes: probesAddress(env), waitFor: env.Address("REACH_WAIT_FOR", "")}
	// Together they stay within the 30 s after which Kubernetes kills a pod.
	delay, timeout := env.Duration("REACH_DRAIN_DELAY", 5*time.Second), env.Duration("REACH_DRAIN_TIMEOUT", 20*time.Second)
	if cfg.file != "" {
		err = cfg.fromFile(env)
	} else {
		err = cfg.fromVariables(env)
	}
	if err != nil {
		return cfg, err
	}
	var given caddy.Config
	err = json.Unmarshal(cfg.raw, &given)
	fill := func(value any, path ...string) {
		if err == nil {
			cfg.raw, err = withDefault(cfg.raw, value, path)
		}
	}
	// The MCP server shares a pod's loopback, and must not be able to rewrite its own gate.
	fill(given.Admin == nil || given.Admin.Listen == "", "admin", "disabled")
	fill(false, "admin", "config", "persist")
	fill(delay, "apps", "http", "shutdown_delay")
	fill(max(timeout, 1), "apps", "http", "grace_period") // to Caddy, 0 is for ever
	return cfg, err
}

func (cfg *sidecarConfig) fromFile(env *sidecar.Env) error {
	text, err := os.ReadFile(cfg.file)
	env.Check("REACH_CONFIG", err)
	for _, name := range env.Unasked() {
		env.Text(name)
		if !bytes.Contains(text, []byte(name+"}")) && !bytes.Contains(text, []byte("{$"+name+":")) {
			env.Failf("%s would have no effect, since %s is the whole config: write the setting there", name, cfg.file)
		}
	}
	if err := env.Err(); err != nil {
		return err
	}
	// With no mcp directive, this would be an open proxy that looks like a gate.
	if _, err := (&configFlags{file: cfg.file}).handlers(); err != nil {
		return err
	}
	cfg.raw, _, _, err = caddycmd.LoadConfig(cfg.file, "")
	return err
}

// withDefault returns a JSON object with value at path, unless something is there.
func withDefault(raw json.RawMessage, value any, path []string) (_ json.RawMessage, err error) {
	switch {
	case len(path) == 0 && raw == nil:
		return json.Marshal(value)
	case len(path) == 0:
		return raw, nil
	}
	object := map[string]json.RawMessage{}
	if raw != nil && json.Unmarshal(raw, &object) != nil || object == nil {
		return nil, errors.New("the config has no object around " + path[0])
	}
	object[path[0]], err = withDefault(object[path[0]], value, path[1:])
	if err != nil {
		return nil, err
	}
	return json.Marshal(object)
}

// load returns a command's config, and where it is from. In a sidecar's
// container, a command with no --config works on the sidecar's.
func (f *configFlags) load() (raw []byte, from string, err error) {
	if env := sidecar.Read(os.Environ()); f.file == "" && (env.Has("REACH_PUBLIC_URL") || env.Has("REACH_CONFIG")) {
		cfg, err := readSidecar()
		return cfg.raw, "the sidecar's config", err
	}
	raw, from, _, err = caddycmd.LoadConfig(f.file, f.adapter)
	return raw, from, err
}
