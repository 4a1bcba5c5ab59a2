import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.master.HMaster;
import org.apache.hadoop.hbase.rest.RESTServer;

/**
 * A standalone HBase and its REST gateway, until standard input ends. The gateway cannot make a
 * table of several regions, so each line "TABLE FAMILY KEY..." makes one, split at those keys.
 */
public class Server {
    public static void main(String[] arguments) {
        try {
            new Thread(() -> HMaster.main(new String[] {"start"})).start();
            new RESTServer(HBaseConfiguration.create()).run();
            Admin admin = null;
            for (var lines = new java.util.Scanner(System.in); lines.hasNextLine();) {
                String[] words = lines.nextLine().split(" ");
                byte[][] splits = new byte[words.length - 2][];
                for (int i = 0; i < splits.length; i++)
                    splits[i] = words[i + 2].getBytes();
                if (admin == null)
                    admin = ConnectionFactory.createConnection().getAdmin();
                admin.createTable(TableDescriptorBuilder.newBuilder(TableName.valueOf(words[0]))
                                      .setColumnFamily(ColumnFamilyDescriptorBuilder.of(words[1]))
                                      .build(),
                                  splits);
                System.out.println("made");
            }
        } catch (Throwable failure) {
            failure.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }
}
