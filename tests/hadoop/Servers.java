import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/**
 * Hadoop's own daemons in one JVM, configured by the site files on the class path: a NameNode, a
 * DataNode, a ResourceManager, and a NodeManager for each folder that is given as an argument.
 * They run until standard input ends.
 */
public class Servers {
  public static void main(String[] folders) throws Exception {
    try {
      DefaultMetricsSystem.setMiniClusterMode(true); // lets daemons share a JVM
      NameNode.format(new HdfsConfiguration());
      NameNode names = NameNode.createNameNode(new String[0], new HdfsConfiguration());
      DataNode.createDataNode(new String[0], new HdfsConfiguration());
      ResourceManager resources = new ResourceManager();
      start(resources, new YarnConfiguration());
      for (String folder : folders) {
        YarnConfiguration conf = new YarnConfiguration();
        conf.set(YarnConfiguration.NM_LOCAL_DIRS, folder + "/local");
        conf.set(YarnConfiguration.NM_LOG_DIRS, folder + "/logs");
        NodeManager node = new NodeManager();
        start(node, conf);
        Runtime.getRuntime().addShutdownHook(new Thread(node::stop)); // ends its containers
      }
      while (resources.getRMContext().getRMNodes().size() < folders.length
          || names.getNamesystem().getNumLiveDataNodes() == 0) {
        Thread.sleep(100);
      }
      System.out.println("The servers are ready");
      System.in.readAllBytes();
    } catch (Throwable error) {
      error.printStackTrace();
    }
    System.exit(0);
  }

  private static void start(Service service, YarnConfiguration conf) {
    service.init(conf);
    service.start();
  }
}
