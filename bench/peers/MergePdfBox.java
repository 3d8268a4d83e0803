import org.apache.pdfbox.io.MemoryUsageSetting;
import org.apache.pdfbox.multipdf.PDFMergerUtility;

/** java MergePdfBox OUT FILE...: in memory, which is its fastest way. */
public class MergePdfBox {
    public static void main(String[] arguments) throws Exception {
        PDFMergerUtility merger = new PDFMergerUtility();
        merger.setDestinationFileName(arguments[0]);
        for (int at = 1; at < arguments.length; at++) {
            merger.addSource(arguments[at]);
        }
        merger.mergeDocuments(MemoryUsageSetting.setupMainMemoryOnly());
    }
}
