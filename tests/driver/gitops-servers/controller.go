package main

import (
	"os"
	"time"

	commits "github.com/argoproj/argo-cd/v3/commitserver/apiclient"
	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/controller"
	"github.com/argoproj/argo-cd/v3/controller/sharding"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/pkg/client/clientset/versioned"
	"github.com/argoproj/argo-cd/v3/pkg/ratelimiter"
	repos "github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/argo"
	"github.com/argoproj/argo-cd/v3/util/argo/normalizers"
	"github.com/argoproj/argo-cd/v3/util/cache/appstate"
	"github.com/argoproj/argo-cd/v3/util/kube"
	"github.com/argoproj/argo-cd/v3/util/settings"
	"github.com/argoproj/argo-cd/v3/util/tls"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const namespace = "argocd"

// applicationController has the defaults of Argo CD's own command, which would bind its metrics to every address.
func applicationController() *cobra.Command {
	command := &cobra.Command{Use: "application-controller"}
	repoServer := command.Flags().String("repo-server", "", "the address of the repo server")
	metrics := command.Flags().String("metrics-address", "127.0.0.1:0", "where to serve metrics")
	openCache := appstate.AddCacheFlagsToCmd(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
		if err != nil {
			return err
		}
		if err := v1alpha1.SetK8SConfigDefaults(config); err != nil {
			return err
		}
		config.UserAgent = common.DefaultApplicationControllerName + "/test"
		cluster := kubernetes.NewForConfigOrDie(config)
		cache, err := openCache()
		if err != nil {
			return err
		}
		manager := settings.NewSettingsManager(command.Context(), cluster, namespace)
		shards, err := sharding.GetClusterSharding(cluster, manager, common.DefaultShardingAlgorithm, false)
		if err != nil {
			return err
		}
		const resync, jitter, repoErrorGrace, never = 2 * time.Minute, time.Minute, 3 * time.Minute, time.Duration(0)
		selfHeal := &wait.Backoff{Duration: 2 * time.Second, Factor: 3, Cap: 5 * time.Minute}
		running, err := controller.NewApplicationController(
			namespace, manager, cluster, versioned.NewForConfigOrDie(config),
			repos.NewRepoServerClientset(*repoServer, 60, tls.Configuration{DisableTLS: true}),
			// Only the hydrator, which is off, would call the commit server.
			commits.NewCommitServerClientset("127.0.0.1:0"),
			cache, kube.NewKubectl(),
			resync, never, jitter, never, selfHeal, never, repoErrorGrace,
			0, never, nil, nil, nil, // metrics
			20, false, shards, nil, ratelimiter.GetDefaultAppRateLimiterConfig(), false, false,
			normalizers.IgnoreNormalizerOpts{}, argo.DefaultEnableEventList(), false,
		)
		if err != nil {
			return err
		}
		running.GetMetricsServer().Addr = *metrics
		running.Run(command.Context(), 20, 10, 1)
		return nil
	}
	return command
}
