package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/caddymodule"
	"github.com/caddy-reach/caddy-reach/internal/cli/sidecar"
)

func sidecarCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sidecar",
		Short: "Runs the gate in a container, configured by REACH_* variables",
		Long: `Runs the gate with the settings in the environment. It needs REACH_PUBLIC_URL and
REACH_UPSTREAM or REACH_SERVERS, or a Caddyfile named in REACH_CONFIG; docs/sidecar.md has the rest.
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

func startSidecar() error {
	caddy.TrapSignals()
	cfg, err := readSidecar()
	if err != nil {
		return err
	}
	_, _ = memlimit.Set(memlimit.WithProvider(memlimit.FromCgroup)) // as `caddy run` does; there may be no cgroup

	probes := &sidecar.Probes{
		Started:  func() bool { return caddymodule.AwaitRunningConfig() == nil },
		Draining: caddy.Exiting,
		WaitFor:  cfg.waitFor,
		Registry: runningRegistry,
	}
	if err := probes.Start(cfg.probes); err != nil {
		return fmt.Errorf("REACH_METRICS_LISTEN: %w", err)
	}

	if cfg.file != "" {
		caddy.SetLastConfig(cfg.file, "", reloadSidecar)
	}
	if err := caddy.Load(cfg.raw, true); err != nil {
		return err
	}
	if err := caddymodule.AwaitRunningConfig(); err != nil {
		return errors.Join(err, caddy.Stop())
	}
	caddy.Log().Info("the sidecar is up")
	return nil
}

// reloadSidecar is what Caddy calls on SIGUSR1.
func reloadSidecar(_, _ string) error {
	cfg, err := readSidecar()
	if err != nil {
		return err
	}
	return caddy.Load(cfg.raw, true)
}

// runningRegistry returns the metrics of the config that runs now.
func runningRegistry() *prometheus.Registry {
	running := caddy.ActiveContext()
	return running.GetMetricsRegistry()
}
